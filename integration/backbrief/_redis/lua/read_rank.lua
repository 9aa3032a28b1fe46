-- Included by read. Finds the memories that may bear on a message; docs/recall.md explains the method.
-- Redis serves nobody else meanwhile, so sorting is left to the reader, and few strings are made.
-- Work is bounded by the count of terms, the postings that a term keeps, and MAX_CANDIDATES.
local byte, find, sub, decode, encode = string.byte, string.find, string.sub, struct.unpack, struct.pack
local min, max = math.min, math.max

local FIRST_STATEMENT, FIRST_LESSON, FIRST_PATTERN, WEIGHT_STEPS = 0xC00000, 0xE00000, 0xF00000, 24
local KEY_FLAG, ENTRY_HEAD, SCORE_STEPS, SAME_TASK = 0x80000000, '>xxI4xI4xd', 1000, 1000

local UNSEEN_MEMORIES = 200 -- added to a space's size, so that a new space's scores compare with others'
local MIN_IDF, MAX_IDF = 1.2, 6
local WEAK_SCORE, WEAK_SHARE, SURE_SCORE, SURE_SHARE = 3.5, 0.2, 22, 0.85
local MIN_SHARE_OF_BEST, MIN_SCORE = 0.08, 2
local CHARS_A_CANDIDATE, MAX_CANDIDATES, ADVICE_CANDIDATES = 110, 256, 12
local SHARES = {0.25, 0.3, 1, 0.5, 0.35} -- of a turn's score, for the two before it, itself and the next two
local WIDE_SHARES = {0.1, 0.15, 0.15, 0.2, 0.25, 1, 0.4, 0.3, 0.25, 0.2, 0.15} -- where turns are short
local SHORT_ENTRY_BYTES, BEST_SAMPLED = 200, 10 -- an entry has about 85 bytes beside its line
local BINS, CROWD_SAMPLED = 64, 21

-- Adds up the postings of each term. Turns and statements get a score. Lessons and patterns get the
-- terms in common times their prior instead, which does not shrink as similar ones gather.
-- Also returns the signs of whether the message bears on the space at all, for `confidence_in`.
local function score_terms(index, totals, keys)
  local memories, buckets = decode('>I4I4', totals)
  local span = 16
  while span < buckets do span = span * 2 end
  local terms, fields = #keys / 4, {}
  for i = 1, terms do
    local bucket = (decode('>I4', keys, i * 4 - 3) - KEY_FLAG) % span
    fields[i] = encode('>I2', bucket < buckets and bucket or bucket - span / 2)
  end

  local scores, said, count, lessons, patterns = {}, {}, 0, {}, {}
  local asked, seconded, familiar = 0, 0, false
  local values = redis.call('HMGET', index, unpack(fields))
  for i = 1, terms do
    local bucket, key = values[i], sub(keys, i * 4 - 3, i * 4)
    local first = bucket and find(bucket, key, 1, true)
    while first and first % 4 ~= 1 do first = find(bucket, key, first + 1, true) end
    local users = first and byte(bucket, first + 4) == 0 and decode('>I4', bucket, first + 4) or 0
    local idf = min(math.log((memories + UNSEEN_MEMORIES) / (users + 0.5)), MAX_IDF)
    -- A term that is everywhere, such as a speaker's name, counts only if the message has little else.
    if idf < MIN_IDF then idf, familiar = terms > 3 and 0 or MIN_IDF, true end
    if i < terms then asked = asked + idf end
    if first then
      local step = idf / WEIGHT_STEPS
      for at = first + (users > 0 and 8 or 4), #bucket, 4 do
        local weight, high, middle, low = byte(bucket, at, at + 3)
        if weight > 127 then break end
        local number = high * 65536 + middle * 256 + low
        local score = scores[number]
        if number >= FIRST_LESSON then
          local sort = number < FIRST_PATTERN and lessons or patterns
          if not score then sort[#sort + 1] = number end
          scores[number] = (score or 0) + (i == terms and SAME_TASK or weight / WEIGHT_STEPS)
        elseif score then
          local gain = step * weight
          if gain > seconded and score > seconded then seconded = min(gain, score) end
          scores[number] = score + gain
        elseif step > 0 then
          count = count + 1
          scores[number], said[count] = step * weight, number
        end
      end
    end
  end
  return scores, said, lessons, patterns, {asked = asked, seconded = seconded, familiar = familiar}
end

local function highest(numbers, scores, below)
  local best = 0
  for i = 1, #numbers do
    local score = scores[numbers[i]]
    if score > best and score < below then best = score end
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
        cut = least + (bin - 1) * width - 1e-6
        break
      end
    end
  end
  -- Ties can crowd the last bin. Backwards, its later memories come first.
  local chosen, count, room, above = {}, 0, limit * 1.5, cut + width + 2e-6
  for i = #numbers, 1, -1 do
    local number = numbers[i]
    local score = scores[number]
    if score >= cut and (count < room or (score > above and count < room * 2)) then
      count = count + 1
      chosen[count] = number
    end
  end
  return chosen
end

-- A turn lends to those around it: an answer seldom repeats the words of its question.
local function lend(seeds, scores, shares)
  local lifted, numbers, count, own = {}, {}, 0, (#shares + 1) / 2
  for i = 1, #seeds do
    local seed = seeds[i]
    local score, reach = scores[seed], seed < FIRST_STATEMENT and own - 1 or 0
    for step = own - (seed < reach and seed or reach), own + reach do
      local number = seed + step - own
      local sum = lifted[number]
      if not sum then
        sum, count = 0, count + 1
        numbers[count] = number
      end
      lifted[number] = sum + score * shares[step]
    end
  end
  return numbers, lifted
end

-- Has false for a number that no memory has.
local function fetch(index, numbers)
  local fields = {}
  for i = 1, #numbers do fields[i] = encode('>I3', numbers[i]) end
  return #fields > 0 and redis.call('HMGET', index, unpack(fields)) or fields
end

local function are_short(index, numbers)
  local entries, bytes = fetch(index, numbers), 0
  for i = 1, #entries do bytes = bytes + #(entries[i] or '') end
  return bytes < #entries * SHORT_ENTRY_BYTES
end

-- Whether, going by a sample, echoes or other projects have taken many of the places.
local function is_crowded(entries, project)
  local gists, wasted, seen = {}, 0, 0
  local stride = #entries > 24 and max(math.floor(#entries / CROWD_SAMPLED), 3) or 1
  for i = 1, #entries do
    if entries[i] then
      seen = seen + 1
      if seen % stride == 0 then
        local gist, label = decode(ENTRY_HEAD, entries[i])
        if gists[gist] or (project ~= 0 and label ~= 0 and label ~= project) then wasted = wasted + 1 end
        gists[gist] = true
      end
    end
  end
  return wasted > 1
end

-- The numbers that belong to the project, and of each gist only the best, or the latest of equals.
local function distinct(index, numbers, scores, project)
  local kept, places, times = {}, {}, {}
  for i, entry in ipairs(fetch(index, numbers)) do
    if entry then
      local number, gist, label, at = numbers[i], decode(ENTRY_HEAD, entry)
      if project == 0 or label == 0 or label == project then
        local place = places[gist] or #kept + 1
        local lead = kept[place] and scores[number] - scores[kept[place]] or 1
        if lead > 0 or (lead == 0 and at > times[place]) then
          places[gist], kept[place], times[place] = place, number, at
        end
      end
    end
  end
  return kept
end

-- From 0 to 1. One shared word is often chance, so a memory that a second term also finds counts for more.
-- A message that names what the space is full of, such as one of its speakers, is surely about it.
local function confidence_in(best, signs)
  if signs.familiar and best > 0 then return 1 end
  local weak, sure = min(WEAK_SCORE, WEAK_SHARE * signs.asked), min(SURE_SCORE, SURE_SHARE * signs.asked)
  local support = best + signs.seconded
  return support > weak and min((support - weak) / (sure - weak), 1) or 0
end

-- The turns and statements worth a look: their numbers, their entries, and the scores after lending.
local function select_said(index, said, scores, signs, query, thorough)
  if thorough then
    local best = highest(said, scores, math.huge)
    said = distinct(index, strongest(said, scores, 0, best, MAX_CANDIDATES), scores, query.project)
  end
  local best = highest(said, scores, math.huge)
  local confidence = confidence_in(best, signs)
  if confidence == 0 then return {}, {}, scores end
  local wanted = 2 + min(query.budget / CHARS_A_CANDIDATE + 6, MAX_CANDIDATES) * confidence ^ 5
  local least = max(best * MIN_SHARE_OF_BEST, min(MIN_SCORE, best / 4))
  local seeds, shares = strongest(said, scores, least, best, wanted * 1.25), SHARES
  -- More short turns fit the budget, and a thought is spread over more of them.
  local has_plenty = confidence == 1 and #seeds >= wanted / 2
  if has_plenty and are_short(index, strongest(seeds, scores, least, best, BEST_SAMPLED)) then
    wanted, shares = min(wanted * 2, MAX_CANDIDATES), WIDE_SHARES
    seeds = strongest(said, scores, least, best, wanted)
  end
  local near, lifted = lend(seeds, scores, shares)
  local numbers = strongest(near, lifted, least, best, wanted)
  local entries, holes = fetch(index, numbers), 0
  for i = 1, #entries do
    if not entries[i] then holes = holes + 1 end
  end
  -- Past the ends of short conversations there are no neighbours, and their places can be filled.
  if holes > #numbers / 4 and #numbers >= wanted then
    numbers = strongest(near, lifted, least, best, wanted * min(#numbers / (#numbers - holes + 1), 2.5))
    entries = nil
  end
  if thorough then numbers, entries = distinct(index, numbers, lifted, query.project), nil end
  return numbers, entries or fetch(index, numbers), lifted
end

-- Returns scores (negative where only neighbours matched) and their entries, with false for missing ones.
-- Scores are whole, so that the order in which they were added up settles no tie.
local function rank(index, totals, query)
  local scores, said, lessons, patterns, signs = score_terms(index, totals, query.keys)
  local relevance, entries = {}, {}
  if query.budget > 0 then
    local numbers, lifted
    numbers, entries, lifted = select_said(index, said, scores, signs, query, false)
    if is_crowded(entries, query.project) then
      numbers, entries, lifted = select_said(index, said, scores, signs, query, true)
    end
    for i = 1, #numbers do
      local number = numbers[i]
      local steps = lifted[number] * SCORE_STEPS
      relevance[i] = (steps - steps % 1) * (scores[number] and 1 or -1)
    end
  end

  local function offer(advice, limit)
    local most = max(highest(advice, scores, SAME_TASK), 0.5)
    local numbers = strongest(advice, scores, most / 4, most, query.project == 0 and limit or limit * 3)
    for i, entry in ipairs(fetch(index, numbers)) do
      relevance[#relevance + 1], entries[#entries + 1] = math.floor(scores[numbers[i]] * SCORE_STEPS), entry
    end
  end
  if #lessons > 0 then offer(lessons, ADVICE_CANDIDATES) end
  if #patterns > 0 and query.pattern_limit > 0 then offer(patterns, ADVICE_CANDIDATES + query.pattern_limit) end
  return relevance, entries
end
