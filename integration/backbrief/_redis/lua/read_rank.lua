-- Included by read. Ranks a space's memories for a message; docs/recall.md explains the method.
-- Work is bounded by the count of terms, the postings that a term keeps, and MAX_SEEDS.
local byte, char, find, sub = string.byte, string.char, string.find, string.sub
local floor, log, sort = math.floor, math.log, table.sort
local decode, encode = struct.unpack, struct.pack

local FIRST_STATEMENT, FIRST_LESSON, FIRST_PATTERN, NUMBERS = 0xC00000, 0xE00000, 0xF00000, 0x1000000
local WEIGHT_STEPS, ENTRY_HEAD, ENTRY_START = 24, '>I4I4I4I4I2I2BB', 23
local MATCH, NEIGHBOUR, SAME_TASK, ADAPT = 0, 1, 2, 3

local UNSEEN_MEMORIES = 200 -- added to a space's size, so that a new space's scores compare with others'
local MAX_IDF = 5.5
local MIN_SCORE, MIN_SHARE_OF_BEST = 2, 0.1
local SEED_CHARS, MAX_SEEDS = 150, 256 -- one seed for so many characters of budget
local LENT = {[-2] = 0.15, [-1] = 0.3, [1] = 0.5, [2] = 0.25}
local NAMED_SPEAKER = 1.5
local ECHOES = 2
local LESSONS, MIN_NEARNESS = 3, {lesson = 0.15, pattern = 0.3}
local WEEKLY_AGEING, MIN_AGEING = 0.98, 0.25

-- Where the four bytes stand as a whole word of `words`.
local function find_word(words, word)
  local at = find(words, word, 1, true)
  while at and at % 4 ~= 1 do at = find(words, word, at + 1, true) end
  return at
end

-- Returns each memory's score, the summed weights of lessons and patterns, and those of the same task.
local function score_terms(index, totals, query)
  local memories, buckets = decode('>I4I4', totals)
  local span = 16
  while span < buckets do span = span * 2 end
  local keys, fields = {}, {}
  for i = 1, #query.keys / 4 do
    local key = decode('>I4', query.keys, i * 4 - 3) - 0x80000000
    local bucket = key % span
    keys[i], fields[i] = key, encode('>I2', bucket < buckets and bucket or bucket - span / 2)
  end

  local scores, overlaps, same_task = {}, {}, {}
  for i, bucket in ipairs(redis.call('HMGET', index, unpack(fields))) do
    local first = bucket and find_word(bucket, sub(query.keys, i * 4 - 3, i * 4))
    if first and first + 4 < #bucket then
      local users = byte(bucket, first + 4) == 0 and decode('>I4', bucket, first + 4) or 0
      local idf = math.min(log((memories + UNSEEN_MEMORIES) / (users + 0.5)), MAX_IDF) / WEIGHT_STEPS
      for at = first + (users > 0 and 8 or 4), #bucket, 4 do
        local weight, high, middle, low = byte(bucket, at, at + 3)
        if weight > 127 then break end
        local number = high * 65536 + middle * 256 + low
        if number < FIRST_LESSON then
          scores[number] = (scores[number] or 0) + idf * weight
        elseif keys[i] == query.task then
          same_task[number], overlaps[number] = true, overlaps[number] or 0
        else
          overlaps[number] = (overlaps[number] or 0) + math.min(weight / WEIGHT_STEPS, 1)
        end
      end
    end
  end
  return scores, overlaps, same_task
end

-- The numbers that score at least `least`, best first. Sorting plain numbers needs no callback.
local function best_first(scores, least, limit)
  local order, count = {}, 0
  for number, score in pairs(scores) do
    if score >= least then
      count, score = count + 1, score * 256
      order[count] = -((score - score % 1) * NUMBERS + number)
    end
  end
  sort(order)
  local numbers = {}
  for i = 1, math.min(count, limit) do numbers[i] = -order[i] % NUMBERS end
  return numbers
end

local function rank(index, totals, query)
  if #query.keys == 0 then return '', 0 end
  local scores, overlaps, same_task = score_terms(index, totals, query)
  local named = {}
  for at = 1, #query.keys, 4 do named[decode('>I4', query.keys, at) - 0x80000000] = true end

  local entries = {}
  local function fetch(numbers)
    local missing, fields = {}, {}
    for _, number in ipairs(numbers) do
      if entries[number] == nil then
        missing[#missing + 1], fields[#fields + 1] = number, encode('>I3', number)
      end
    end
    if #fields == 0 then return end
    for i, entry in ipairs(redis.call('HMGET', index, unpack(fields))) do
      entries[missing[i]] = false
      if entry then
        local text, gist, speaker, project, length, day, prior, terms = decode(ENTRY_HEAD, entry)
        if project == 0 or query.project == 0 or project == query.project then
          prior = prior / 100 * (named[speaker] and NAMED_SPEAKER or 1)
          entries[missing[i]] = {entry, text, gist, length, prior, day, terms}
        end
      end
    end
  end

  local reply, count, room = {}, 0, query.budget
  local function emit(entry, number, score, why)
    count, room = count + 1, room - entry[4]
    reply[count] = encode('>Bc0BI4BfB', 0x94, sub(entry[1], ENTRY_START), 0xce, number, 0xca, score, why)
  end

  -- Patterns and lessons go by the share of terms in common, which a long history does not dilute.
  if next(overlaps) then
    local lessons, patterns, asked = {}, {}, math.max(#query.keys / 4 - 1, 1)
    for number, overlap in pairs(overlaps) do
      (number < FIRST_PATTERN and lessons or patterns)[number] = same_task[number] and 1000 or overlap
    end
    local function offer(candidates, limit, least)
      local numbers, ranks = best_first(candidates, least, 24 + limit), {}
      fetch(numbers)
      for _, number in ipairs(numbers) do
        local entry = entries[number]
        local nearness = entry and overlaps[number] / math.sqrt(asked * entry[7])
        if entry and (same_task[number] or nearness >= least) then
          local ageing = math.max(WEEKLY_AGEING ^ (math.max(query.today - entry[6], 0) / 7), MIN_AGEING)
          ranks[number] = 10 * nearness * entry[5] * ageing + (same_task[number] and 100 or 0)
        end
      end
      for _, number in ipairs(best_first(ranks, 0, limit)) do
        local why = number < FIRST_PATTERN and MATCH or same_task[number] and SAME_TASK or ADAPT
        emit(entries[number], number, ranks[number], why)
      end
    end
    if query.pattern_limit > 0 then offer(patterns, query.pattern_limit, MIN_NEARNESS.pattern) end
    offer(lessons, LESSONS, MIN_NEARNESS.lesson)
    room = query.budget
  end

  local best = 0
  for _, score in pairs(scores) do
    if score > best then best = score end
  end
  local least = math.max(MIN_SCORE, best * MIN_SHARE_OF_BEST)
  local wanted = math.min(floor(query.budget / SEED_CHARS) + 8, MAX_SEEDS)
  local seeds = best_first(scores, least, wanted)
  fetch(seeds)

  local lifted, texts, gists = {}, {}, {}
  for _, number in ipairs(seeds) do
    local entry = entries[number]
    if entry and not texts[entry[2]] and (gists[entry[3]] or 0) < ECHOES then
      texts[entry[2]] = true
      if entry[3] ~= 0 then gists[entry[3]] = (gists[entry[3]] or 0) + 1 end
      local score = scores[number]
      lifted[number] = (lifted[number] or 0) + score
      if number < FIRST_STATEMENT then
        for step, share in pairs(LENT) do lifted[number + step] = (lifted[number + step] or 0) + score * share end
      end
    end
  end
  local candidates, ranks = best_first(lifted, least, wanted * 2), {}
  fetch(candidates)
  for _, number in ipairs(candidates) do
    if entries[number] then ranks[number] = lifted[number] * entries[number][5] end
  end
  texts = {}
  for _, number in ipairs(best_first(ranks, 0, MAX_SEEDS)) do
    local entry = entries[number]
    if not texts[entry[2]] and not find_word(query.held, sub(entry[1], 1, 4)) then
      texts[entry[2]] = true
      emit(entry, number, ranks[number], scores[number] and MATCH or NEIGHBOUR)
      if room <= 0 then break end
    end
  end
  return table.concat(reply), count
end
