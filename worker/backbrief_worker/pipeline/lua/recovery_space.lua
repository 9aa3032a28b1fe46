#!lua flags=allow-oom
-- Tells Redis of a space that Qdrant holds, and queues the rebuild of its cache.
-- KEYS[1] the space    ARGV its head's version
--#include keys
--#include clock
--#include due
if redis.call('HGET', state, 'synced') == ARGV[1] then return end
redis.call('HSET', state, 'recovering', 1)
mark_due('batch')
