#!lua flags=allow-oom
-- Reads all that a briefing needs. The cue index's format is described in _briefing/layout.py.
-- KEYS[1] the space
-- ARGV    the keys of the message's terms and last of its task, the options below (both packed),
--         and the index's time to live in milliseconds
-- Returns the space, its state, the standing lines, the candidates, then the live lane's newest events.
--#include keys
--#include clock
--#include due
--#include read_rank
local TAIL_EVENTS, TAIL_BYTES = 32, 131072
local DAY_MS = 86400000

local budget, project, pattern_limit, wants_standing = struct.unpack('>I4I4BB', ARGV[2])
local index = space_key('index')

local function live_tail(reply)
  local live, room = space_key('live'), TAIL_BYTES
  local waiting = redis.call('LLEN', live)
  for place = 1, math.min(waiting, TAIL_EVENTS) do
    local event = redis.call('LINDEX', live, -place)
    reply[#reply + 1] = event
    room = room - #event
    if room <= 0 then break end
  end
  return waiting
end

-- Scores and entries as one MessagePack value, which costs both ends less than a hundred replies.
local function packed(scores, entries)
  local PAIR, ARRAY16, NIL = '\146', '\220', '\192'
  if #scores == 0 then return '' end
  for i = 1, #scores do entries[i] = entries[i] or NIL end
  return PAIR .. cmsgpack.pack(scores) .. ARRAY16 .. struct.pack('>I2', #scores) .. table.concat(entries)
end

-- Every renewal is a write to the append-only file, so it is done at most once a day.
local function keep_alive()
  local life = tonumber(ARGV[3])
  if redis.call('PTTL', index) < life - math.min(DAY_MS, life / 10) then
    redis.call('PEXPIRE', index, ARGV[3])
  end
end

local fields = redis.call('HMGET', state, 'synced', 'count', 'recovering', wants_standing == 1 and 'standing' or '')
local synced, count, recovering = fields[1], tonumber(fields[2] or 0), fields[3]
local reply = {space, 'known', fields[4] or '', ''}
local waiting = live_tail(reply)

local totals = redis.call('HGET', index, 't')
if totals then
  keep_alive()
  -- The standing part takes up to a third of the room. About half of its bytes are text that is shown.
  local room = budget - math.min(#reply[3] / 2, budget / 3)
  local query = {keys = ARGV[1], budget = room, project = project, pattern_limit = pattern_limit}
  reply[4] = packed(rank(index, totals, query))
end

if recovering or (synced and count > 0 and not totals)
    or (not synced and not redis.call('HGET', partition, 'ready')) then
  reply[2] = 'partial'
  mark_due('live')
elseif count == 0 then
  -- Whether the live tail says anything is for the reader to tell.
  local unseen = waiting > #reply - 4 or redis.call('EXISTS', space_key('batch')) == 1
  reply[2] = unseen and 'partial' or 'empty'
end
return reply
