-- Included after due. Makes a space's conversations due now, up to 500 a call.
local function hurry_distil()
  local now, conversations = now_ms(), space_key('undistilled')
  local waiting = redis.call('ZRANGEBYSCORE', conversations, '(' .. now, '+inf', 'LIMIT', 0, 500)
  for _, conversation in ipairs(waiting) do redis.call('ZADD', conversations, 0, conversation) end
  if #waiting > 0 then
    redis.call('ZADD', partition_key('due_distil'), 'LT', now, space)
    wake()
  end
end
