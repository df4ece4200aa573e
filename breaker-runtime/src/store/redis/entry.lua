-- Carries out one request on the hash KEYS[1], and returns the entry. The arguments are none, or
--   apply generation keep (field add|set|delete number)...
--   swap  expected   keep version generation record channel
--   test
local id, action, expected, keep = KEYS[1], ARGV[1], tonumber(ARGV[2] or 0), ARGV[3]

-- One longer value would take the hash out of its compact encoding, and triple its size.
local PIECE = 64

local stored = redis.pcall('HGETALL', id)
if stored.err then return stored end
local fields = {}
for i = 1, #stored, 2 do fields[stored[i]] = stored[i + 1] end

-- A malformed number counts as absent, so that the next write replaces it.
local function integer(name, least, most)
  local value = tonumber(string.match(fields[name] or '', '^%-?%d+$') or '')
  return value and value >= least and value <= most and value or nil
end
local function count(name)
  return string.find(name, '^[a-z0-9_]+$') and integer(name, -2^53, 2^53)
end
local function tokens()
  local version = integer('@version', 1, 2^48)
  return version or 0, version and integer('@generation', 0, 2^48) or 0
end

-- Makes the changes, where false deletes. HSET is first because a full server refuses only a
-- script's first write. HDEL is last because a key that is gone may belong to another node.
local function write(changes)
  local set, gone = {}, {}
  for name, value in pairs(changes) do
    if value then
      set[#set + 1] = name
      set[#set + 1] = value
    elseif fields[name] then
      gone[#gone + 1] = name
    end
    fields[name] = value or nil
  end
  if #set > 0 then redis.call('HSET', id, unpack(set)) end
  if keep == '0' then redis.call('PERSIST', id) else redis.call('PEXPIRE', id, keep) end
  for _, name in ipairs(gone) do redis.call('HDEL', id, name) end
end

local version, generation = tokens()
local changes = {}
if action == 'apply' and expected == generation then
  for i = 4, #ARGV, 3 do
    local name, edit, number = ARGV[i], ARGV[i + 1], ARGV[i + 2]
    -- tostring would round beyond 14 digits.
    if edit == 'add' then number = string.format('%.0f', (count(name) or 0) + number) end
    changes[name] = edit ~= 'delete' and number
  end
  write(changes)
elseif action == 'swap' and expected == version then
  local record, same_generation = ARGV[6], tonumber(ARGV[5]) == generation
  for name in pairs(fields) do
    if not (same_generation and count(name)) then changes[name] = false end
  end
  changes['@version'], changes['@generation'] = ARGV[4], ARGV[5]
  for piece = 1, math.ceil(#record / PIECE) do
    changes['@record' .. piece] = string.sub(record, (piece - 1) * PIECE + 1, piece * PIECE)
  end
  write(changes)
  version, generation = tokens()
  -- The swap stands even where the ACL denies the channel.
  redis.pcall('PUBLISH', ARGV[7], id)
elseif action == 'test' then
  redis.call('HSET', id, '@test', '')
  redis.call('HDEL', id, '@test')
end

local pieces, counts = {}, {}
while version ~= 0 and fields['@record' .. #pieces + 1] do
  pieces[#pieces + 1] = fields['@record' .. #pieces + 1]
end
for name in pairs(fields) do
  local value = count(name)
  if value then counts[#counts + 1] = { name, value } end
end
local now = redis.call('TIME')
return { now[1], now[2], version, generation, table.concat(pieces), counts }
