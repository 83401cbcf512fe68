-- Applies one process's batch. ARGV is a time to live, then five values for each operation:
-- kind, key, channel, index, payload. KEYS lists those keys.
-- Returns the keys of logs that lack earlier entries.
local ttl = ARGV[1]
local behind = {}
for i = 2, #ARGV, 5 do
    local kind, key, channel, index, payload = ARGV[i], ARGV[i + 1], ARGV[i + 2], ARGV[i + 3], ARGV[i + 4]
    if kind == 'append' then
        -- Entries are numbered by their writer, so one that is sent twice is dropped.
        local missing = tonumber(index) - 1 - redis.call('XLEN', key)
        if missing == 0 then
            redis.call('XADD', key, '0-' .. index, '', payload)
            redis.call('EXPIRE', key, ttl)
            redis.call('PUBLISH', channel, payload)
        elseif missing > 0 then
            behind[#behind + 1] = key
        end
    elseif kind == 'publish' then
        redis.call('PUBLISH', channel, payload)
    elseif kind == 'notify' then
        redis.call('LPUSH', key, payload)
    elseif kind == 'notify first' then
        redis.call('RPUSH', key, payload)
    else
        redis.call('DEL', key)
    end
end
return behind
