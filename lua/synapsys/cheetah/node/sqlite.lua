--- The embedded store. Messages that arrive together share one transaction.
local File = require("synapsys.cheetah.node.sqlite_file")
local native = require("synapsys.native")
local turns = require("synapsys.base.turns")
local wait = require("synapsys.runtime.patience")

---@class synapsys.cheetah.SqliteStore: synapsys.cheetah.Store
---@field private file synapsys.cheetah.SqliteFile
---@field private retention synapsys.cheetah.Retention
---@field private pending { entry: synapsys.cheetah.Entry, results: table? }[] awaiting a commit
local Sqlite = { CURSOR = "^%d+$" }
Sqlite.__index = Sqlite

local IDENTITY_TABLES = { "deliveries", "claims", "outcomes", "attempts" }

---@param path string
---@param retention synapsys.cheetah.Retention
---@return synapsys.cheetah.SqliteStore? store
---@return string? problem
function Sqlite.open(path, retention)
  local file = File.new(path)
  local problem = file:check()
  if problem then
    return nil, problem
  end
  return setmetatable({ file = file, retention = retention, pending = {} }, Sqlite), nil
end

local function find_refusal(file, entry)
  local principal, client_id, instance_id = entry.principal, entry.client_id, entry.instance_id
  return file:value(
    [[SELECT CASE
      WHEN EXISTS (SELECT 1 FROM runtimes
        WHERE principal = ?1 AND client_id = ?2 AND instance_id <> ?3) THEN 'replaced'
      WHEN EXISTS (SELECT 1 FROM attempts WHERE principal = ?1 AND command_id = ?5
        AND (client_id <> ?2 OR instance_id <> ?3)) THEN 'not_attempted'
      WHEN EXISTS (SELECT 1 FROM deliveries
        WHERE principal = ?1 AND message_id = ?4) THEN 'duplicate'
      ELSE (SELECT CASE kind WHEN ?7 THEN 'duplicate' ELSE 'conflict' END FROM claims
        WHERE principal = ?1 AND command_id = ?5 AND seq = ?6)
    END]],
    principal,
    client_id,
    instance_id,
    entry.message_id,
    entry.command_id,
    entry.seq,
    entry.kind
  )
end

-- Looks only at the oldest few rows: more than a change adds, yet never a long pause.
local function expire(file, name, before_ms)
  local sql = [[DELETE FROM %s WHERE rowid IN (SELECT oldest FROM
    (SELECT rowid AS oldest, stored_ms FROM %s ORDER BY rowid LIMIT 16) WHERE stored_ms < ?)]]
  file:run(sql:format(name, name), before_ms)
end

local function apply_retention(file, entry, retention, now)
  if retention.max_messages then
    file:run(
      [[DELETE FROM messages WHERE principal = ?1 AND stream = ?2 AND position <=
        (SELECT max(position) FROM messages WHERE principal = ?1 AND stream = ?2) - ?3]],
      entry.principal,
      entry.stream,
      retention.max_messages
    )
  end
  if retention.max_age_ms then
    expire(file, "messages", now - retention.max_age_ms)
  end
  if retention.identities_ms then
    for _, name in ipairs(IDENTITY_TABLES) do
      expire(file, name, now - retention.identities_ms)
    end
  end
end

local function append(file, entry, retention)
  local refusal = find_refusal(file, entry)
  if refusal then
    return refusal
  end
  local principal, command_id, now = entry.principal, entry.command_id, native.wall_ms()
  -- An empty stream counts on from the clock, so old cursors still hold once all of it expired.
  file:run(
    [[INSERT INTO messages VALUES (?1, ?2, coalesce((SELECT max(position) + 1 FROM messages
      WHERE principal = ?1 AND stream = ?2), ?3 * 1000), ?3, ?4)]],
    principal,
    entry.stream,
    now,
    entry.text
  )
  file:run("INSERT INTO deliveries VALUES (?, ?, ?)", principal, entry.message_id, now)
  if command_id then
    local sql = "INSERT INTO claims VALUES (?, ?, ?, ?, ?)"
    file:run(sql, principal, command_id, entry.seq, now, entry.kind)
  elseif entry.topology then
    local sql = "REPLACE INTO snapshots VALUES (?, ?, ?, ?)"
    file:run(sql, principal, entry.client_id, entry.topology, entry.text)
  end
  local verdict = "appended"
  if entry.terminal then
    local sql = "INSERT OR IGNORE INTO outcomes VALUES (?, ?, ?, ?)"
    file:run(sql, principal, command_id, now, entry.text)
    verdict = file:value("SELECT changes()") == 1 and "completed" or verdict
  end
  apply_retention(file, entry, retention, now)
  return verdict
end

--- Stores the pending messages, and gives each its results once they are on the disk. One that
--- fails takes no other with it.
---@private
function Sqlite:commit_pending()
  local batch = self.pending
  self.pending = {}
  while #batch > 0 do
    local culprit
    local verdicts, code, problem = self.file:change(function(file)
      local found = {}
      for index, change in ipairs(batch) do
        culprit = index
        found[index] = append(file, change.entry, self.retention)
      end
      culprit = nil
      return found
    end)
    if not culprit then
      for index, change in ipairs(batch) do
        change.results = { verdicts and verdicts[index], code, problem }
      end
      return
    end
    table.remove(batch, culprit).results = { nil, code, problem }
  end
end

function Sqlite:append(entry)
  local change = { entry = entry }
  self.pending[#self.pending + 1] = change
  turns.stand_back()
  if not change.results then
    self:commit_pending()
  end
  return change.results[1], change.results[2], change.results[3]
end

function Sqlite:register(principal, client_id, instance_id)
  local sql = "REPLACE INTO runtimes VALUES (?, ?, ?)"
  return self.file:change(File.run, sql, principal, client_id, instance_id)
end

function Sqlite:unregister(principal, client_id, instance_id)
  local sql = "DELETE FROM runtimes WHERE principal = ? AND client_id = ? AND instance_id = ?"
  return self.file:change(File.run, sql, principal, client_id, instance_id)
end

function Sqlite:expect(principal, command_id, client_id, instance_id)
  local sql, now = "REPLACE INTO attempts VALUES (?, ?, ?, ?, ?)", native.wall_ms()
  return self.file:change(File.run, sql, principal, command_id, now, client_id, instance_id)
end

local PAGE = [[SELECT CAST(position AS TEXT), body FROM messages
  WHERE principal = ? AND stream = ? AND position %s ? ORDER BY position %s LIMIT ?]]
local FORWARDS, BACKWARDS = PAGE:format(">", "ASC"), PAGE:format("<", "DESC")

function Sqlite:read(principal, stream, cursor, count, backwards)
  local sql, edge = backwards and BACKWARDS or FORWARDS, backwards and 2 ^ 62 or 0
  return self.file:attempt(File.rows, sql, principal, stream, cursor or edge, count)
end

function Sqlite:snapshot(principal, client_id, part)
  local sql = "SELECT " .. part .. " FROM snapshots WHERE principal = ? AND client_id = ?"
  return self.file:attempt(File.value, sql, principal, client_id)
end

function Sqlite:outcome(principal, command_id)
  local sql = "SELECT body FROM outcomes WHERE principal = ? AND command_id = ?"
  return self.file:attempt(File.value, sql, principal, command_id)
end

-- SQLite cannot tell one process of another's write, so waiters poll.
function Sqlite:watch(waiter, condition)
  wait.till(condition, math.max(waiter.deadline - native.now(), 0))
end

function Sqlite:close()
  self:commit_pending()
  self.file:close()
end

return Sqlite
