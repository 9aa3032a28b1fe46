-- Included by read. Finds the memories that may bear on a message; docs/recall.md explains the method.
-- Redis serves nobody else meanwhile, so the final order is left to the reader, and loops are numeric.
-- Work is bounded by the count of terms, the postings that a term keeps, and MAX_CANDIDATES.
local byte, find, sub, decode, encode = string.byte, string.find, string.sub, struct.unpack, struct.pack

local FIRST_STATEMENT, FIRST_LESSON, FIRST_PATTERN, WEIGHT_STEPS = 0xC00000, 0xE00000, 0xF00000, 24
local KEY_FLAG, SAME_TASK = 0x80000000, 1000

local UNSEEN_MEMORIES = 200 -- added to a space's size, so that a new space's scores compare with others'
local MAX_IDF = 6
local MIN_SCORE, MIN_SHARE_OF_BEST = 2, 0.08
local MIN_BEST = 0
local CHARS_A_CANDIDATE, MAX_CANDIDATES = 105, 256
local LENT_2_BACK, LENT_1_BACK, LENT_1_ON, LENT_2_ON = 0.15, 0.3, 0.5, 0.25
local ADVICE_CANDIDATES = 12
local BINS = 96

-- Adds up the postings of each term. Turns and statements get a score. Lessons and patterns get the
-- count of terms in common instead, which does not shrink as similar ones gather.
local function score_terms(index, totals, query)
  local memories, buckets = decode('>I4I4', totals)
  local span = 16
  while span < buckets do span = span * 2 end
  local terms, fields = #query.keys / 4, {}
  for i = 1, terms do
    local bucket = (decode('>I4', query.keys, i * 4 - 3) - KEY_FLAG) % span
    fields[i] = encode('>I2', bucket < buckets and bucket or bucket - span / 2)
  end

  local scores, said, count, lessons, patterns = {}, {}, 0, {}, {}
  local values = redis.call('HMGET', index, unpack(fields))
  for i = 1, terms do
    local bucket, key = values[i], sub(query.keys, i * 4 - 3, i * 4)
    local first = bucket and find(bucket, key, 1, true)
    while first and first % 4 ~= 1 do first = find(bucket, key, first + 1, true) end
    if first then
      local users = byte(bucket, first + 4) == 0 and decode('>I4', bucket, first + 4) or 0
      local idf = math.min(math.log((memories + UNSEEN_MEMORIES) / (users + 0.5)), MAX_IDF) / WEIGHT_STEPS
      for at = first + (users > 0 and 8 or 4), #bucket, 4 do
        local weight, high, middle, low = byte(bucket, at, at + 3)
        if weight > 127 then break end
        local number = high * 65536 + middle * 256 + low
        local score = scores[number]
        if number >= FIRST_LESSON then
          local sort = number < FIRST_PATTERN and lessons or patterns
          if not score then sort[#sort + 1] = number end
          local shared = weight < WEIGHT_STEPS and weight / WEIGHT_STEPS or 1
          scores[number] = (score or 0) + (i == terms and SAME_TASK or shared)
        elseif score then
          scores[number] = score + idf * weight
        else
          count = count + 1
          scores[number], said[count] = idf * weight, number
        end
      end
    end
  end
  return scores, said, lessons, patterns
end

local function highest(numbers, scores)
  local best = 0
  for i = 1, #numbers do
    local score = scores[numbers[i]]
    if score > best and score < SAME_TASK then best = score end
  end
  return best
end

-- About `limit` of the numbers with the best scores, unsorted. A histogram finds the cut in one pass.
local function strongest(numbers, scores, least, best, limit)
  local cut, width = least, (best - least) / BINS + 1e-9
  if #numbers > limit and best >= least then
    local counts = {}
    for bin = 1, BINS do counts[bin] = 0 end
    for i = 1, #numbers do
      local score = scores[numbers[i]]
      if score >= least then
        local bin = score < best and (score - least) / width + 1 or BINS
        bin = bin - bin % 1
        counts[bin] = counts[bin] + 1
      end
    end
    local total = 0
    for bin = BINS, 1, -1 do
      total = total + counts[bin]
      if total >= limit then
        cut = least + (bin - 1) * width
        break
      end
    end
  end
  -- Ties can crowd the last bin. Backwards, its later memories come first.
  local chosen, count, spare, above = {}, 0, limit * 1.5, cut + width * 1.001
  for i = #numbers, 1, -1 do
    local number = numbers[i]
    local score = scores[number]
    if score >= cut and (spare > 0 or score > above) then
      count, spare = count + 1, spare - 1
      chosen[count] = number
    end
  end
  return chosen
end

-- A turn lends to those around it: an answer seldom repeats the words of its question.
local function lend(seeds, scores)
  local lifted, numbers, count = {}, {}, 0
  local shares = {LENT_2_BACK, LENT_1_BACK, 1, LENT_1_ON, LENT_2_ON}
  for i = 1, #seeds do
    local seed = seeds[i]
    local score, reach = scores[seed], seed < FIRST_STATEMENT and 2 or 0
    for step = -reach, reach do
      local number = seed + step
      local sum = lifted[number]
      if not sum then
        sum, count = 0, count + 1
        numbers[count] = number
      end
      lifted[number] = sum + score * shares[step + 3]
    end
  end
  return numbers, lifted
end

-- The entries that exist and belong to the project, with their numbers. Of those with one gist it keeps
-- two, and it counts how many it turned down.
local function fetch(index, numbers, project)
  local fields, kept, entries, count, gists, refused = {}, {}, {}, 0, {}, 0
  for i = 1, #numbers do fields[i] = encode('>I3', numbers[i]) end
  local values = #fields > 0 and redis.call('HMGET', index, unpack(fields)) or fields
  for i = 1, #values do
    local entry = values[i]
    if entry then
      local gist, label = decode('>xxI4xI4', entry)
      local alike = gists[gist] or 0
      if alike < 2 and (project == 0 or label == 0 or label == project) then
        count, gists[gist] = count + 1, alike + 1
        kept[count], entries[count] = numbers[i], entry
      else
        refused = refused + 1
      end
    end
  end
  return kept, entries, refused
end

-- Returns MessagePack: the numbers, their scores (negative where only neighbours matched), the entries.
local function rank(index, totals, query)
  local scores, said, lessons, patterns = score_terms(index, totals, query)
  local numbers, relevance, entries = {}, {}, {}

  local best = highest(said, scores)
  if query.budget > 0 and best >= MIN_BEST then
    local least = math.max(MIN_SCORE, best * MIN_SHARE_OF_BEST)
    local wanted = math.min(query.budget / CHARS_A_CANDIDATE + 8, MAX_CANDIDATES)
    local function around(seeds, limit)
      local near, lifted = lend(seeds, scores)
      local kept, found, refused = fetch(index, strongest(near, lifted, least, best, limit), query.project)
      return kept, found, refused, lifted
    end
    local refused, lifted
    numbers, entries, refused, lifted = around(strongest(said, scores, least, best, wanted), wanted)
    if refused > wanted / 6 then
      -- Echoes or other projects took the places. Look further, and let only what is kept lend.
      local seeds = fetch(index, strongest(said, scores, MIN_SCORE, best, MAX_CANDIDATES), query.project)
      best = highest(seeds, scores)
      least = math.max(MIN_SCORE, best * MIN_SHARE_OF_BEST)
      numbers, entries, refused, lifted = around(strongest(seeds, scores, least, best, wanted), wanted * 1.5)
    end
    for i = 1, #numbers do
      local number = numbers[i]
      relevance[i] = scores[number] and lifted[number] or -lifted[number]
    end
  end

  local function offer(advice, limit)
    if #advice == 0 then return end
    local most = math.max(highest(advice, scores), 0.5)
    local chosen = strongest(advice, scores, most / 2, most, query.project == 0 and limit or limit * 3)
    local kept, found = fetch(index, chosen, query.project)
    for i = 1, #kept do
      local place = #numbers + 1
      numbers[place], relevance[place], entries[place] = kept[i], scores[kept[i]], found[i]
    end
  end
  offer(lessons, ADVICE_CANDIDATES)
  if query.pattern_limit > 0 then offer(patterns, ADVICE_CANDIDATES + query.pattern_limit) end

  if #numbers == 0 then return '' end
  return '\147' .. cmsgpack.pack(numbers, relevance) .. encode('>BI2', 0xdc, #entries) .. table.concat(entries)
end
