--- One SQLite file through LuaDBI: its format, its settings and its transactions.
--- Failures are raised, and `File:attempt` turns them into results.
local DBI = require("DBI")
local ambient = require("synapsys.base.ambient")
local native = require("synapsys.native")

local APPLICATION_ID = 0x43485441 -- "CHTA"
local FORMAT = 1
local BUSY_SECONDS = 2

-- Rows are only ever added at the end of a table, so rowid order is age order.
local SCHEMA = [[
  CREATE TABLE messages (
    principal TEXT NOT NULL, stream TEXT NOT NULL, position INTEGER NOT NULL,
    stored_ms INTEGER NOT NULL, body TEXT NOT NULL,
    UNIQUE (principal, stream, position));
  CREATE TABLE deliveries (
    principal TEXT NOT NULL, message_id TEXT NOT NULL, stored_ms INTEGER NOT NULL,
    UNIQUE (principal, message_id));
  CREATE TABLE claims (
    principal TEXT NOT NULL, command_id TEXT NOT NULL, seq INTEGER NOT NULL,
    stored_ms INTEGER NOT NULL, kind TEXT NOT NULL,
    UNIQUE (principal, command_id, seq));
  CREATE TABLE outcomes (
    principal TEXT NOT NULL, command_id TEXT NOT NULL,
    stored_ms INTEGER NOT NULL, body TEXT NOT NULL,
    UNIQUE (principal, command_id));
  CREATE TABLE attempts (
    principal TEXT NOT NULL, command_id TEXT NOT NULL,
    stored_ms INTEGER NOT NULL, client_id TEXT NOT NULL, instance_id TEXT NOT NULL,
    UNIQUE (principal, command_id));
  CREATE TABLE runtimes (
    principal TEXT NOT NULL, client_id TEXT NOT NULL, instance_id TEXT NOT NULL,
    UNIQUE (principal, client_id));
  CREATE TABLE snapshots (
    principal TEXT NOT NULL, client_id TEXT NOT NULL, topology TEXT NOT NULL, report TEXT NOT NULL,
    UNIQUE (principal, client_id));
]]

---@class synapsys.cheetah.SqliteFile
---@field private path string
---@field private connection any
---@field private statements table<string, any>
local File = {}
File.__index = File

---@param path string
---@return synapsys.cheetah.SqliteFile
function File.new(path)
  return setmetatable({ path = path, statements = {} }, File)
end

local function succeed(result, problem)
  return result or error(problem, 0)
end

--- Runs a statement that selects nothing, or begins one that does.
---@param sql string
---@return any statement
function File:run(sql, ...)
  local statement = self.statements[sql] or succeed(self.connection:prepare(sql))
  self.statements[sql] = statement
  succeed(statement:execute(...))
  return statement
end

--- Runs a statement to its end, and returns the rows.
--- LuaDBI cuts integers to 32 bits as it reads them, so select wide ones as text.
---@param sql string
---@return any[][]
function File:rows(sql, ...)
  local rows = {}
  for row in self:run(sql, ...):rows(false) do
    rows[#rows + 1] = row
  end
  return rows
end

--- The first column of a statement's only row, if it has one.
---@param sql string
---@return any
function File:value(sql, ...)
  local row = self:run(sql, ...):fetch(false)
  return row and row[1]
end

-- LuaDBI makes a failed statement fail on its next use too, so none is kept after a failure.
function File:forget_statements()
  for sql, statement in pairs(self.statements) do
    statement:close()
    self.statements[sql] = nil
  end
end

function File:close()
  self:forget_statements()
  if self.connection then
    self.connection:close()
    self.connection = nil
  end
end

---@private
function File:check_version()
  local version = self:value("PRAGMA user_version")
  if version ~= FORMAT then
    local text = "it has format %d, and this release reads format %d: upgrade synapsys-server"
    error({ text:format(version, FORMAT) })
  end
end

---@private
---@return boolean
function File:is_blank()
  local row = self:rows([[
    SELECT application_id, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id]])[1]
  if row[1] == 0 and row[2] == 0 then
    return true
  elseif row[1] ~= APPLICATION_ID then
    error({ "it is another program's database: give the node a file of its own" })
  end
  self:check_version()
  return false
end

-- SQLite does not wait for the lock that this needs when two processes ask for it at once.
---@private
function File:use_write_ahead_log()
  local deadline = native.now() + BUSY_SECONDS
  while true do
    local done, problem = pcall(self.rows, self, "PRAGMA journal_mode = WAL")
    if done then
      return
    elseif native.now() > deadline or not tostring(problem):find("locked") then
      error(problem, 0)
    end
    self:forget_statements()
    native.sleep(0.005)
  end
end

---@private
function File:open()
  self.connection = succeed(DBI.Connect("SQLite3", self.path))
  self.connection:autocommit(true)
  self:rows("PRAGMA busy_timeout = " .. BUSY_SECONDS * 1000)
  local blank = self:is_blank()
  self:use_write_ahead_log()
  self:rows("PRAGMA synchronous = FULL")
  if blank then
    self:rows("BEGIN IMMEDIATE")
    if self:is_blank() then -- still, now that no other process can write
      for statement in SCHEMA:gmatch("[^;]+;") do
        self:rows(statement)
      end
      self:rows("PRAGMA application_id = " .. APPLICATION_ID)
      self:rows("PRAGMA user_version = " .. FORMAT)
    end
    self:rows("COMMIT")
  end
end

---@private
function File:failure(problem)
  local unsupported = type(problem) == "table"
  local cause = unsupported and problem[1] or tostring(problem)
  if cause:find("readonly") or cause:find("unable to open") then
    cause = cause .. " (this process's user must be able to write the file and its folder)"
    self:close() -- a connection that opened read-only would stay so
  end
  return nil,
    unsupported and "unsupported_format" or "store_unavailable",
    ("SQLite cannot use %s: %s"):format(self.path, cause)
end

--- Calls `work(file, ...)`, opening the file first if need be.
--- Returns its result, or nil, a code and a message with any transaction rolled back.
---@param work fun(file: synapsys.cheetah.SqliteFile, ...): any
---@return any result
---@return string? code
---@return string? problem
function File:attempt(work, ...)
  if not self.connection then
    local opened, problem = pcall(self.open, self)
    if not opened then
      self:close()
      return self:failure(problem)
    end
  end
  local done, result = pcall(work, self, ...)
  if not done then
    self:forget_statements()
    self.connection:rollback()
  end
  if ambient.is_before_fork() then -- which a connection must not cross
    self:close()
  end
  if done then
    return result
  end
  return self:failure(result)
end

local function exists(path)
  local file = io.open(path)
  return file ~= nil and file:close()
end

--- Opens the file, or creates it. nginx's master leaves that to a worker, which could not write a
--- file that belonged to root.
---@return string? problem
function File:check()
  local folder = self.path:match("^.*/") or "."
  if ambient.is_before_fork() and not exists(self.path) and exists(folder) then
    return nil
  end
  return (select(3, self:attempt(File.value, "SELECT 1")))
end

local function in_transaction(self, work, ...)
  self:rows("BEGIN IMMEDIATE")
  self:check_version() -- a later release may have upgraded the file since it was opened
  local result = work(self, ...)
  self:rows("COMMIT")
  return result
end

--- Like `attempt`, within one transaction that is on the disk when this returns.
---@param work fun(file: synapsys.cheetah.SqliteFile, ...): any
---@return any result
---@return string? code
---@return string? problem
function File:change(work, ...)
  return self:attempt(in_transaction, work, ...)
end

return File
