-- An application with a worker in its loop. It carries out the orders that appear in its folder.
local json = require("synapsys.json")
local native = require("synapsys.native")
local procfs = require("spec.support.procfs")

local folder = os.getenv("SHIM_FOLDER")
local orders, errands = {}, {}
local worker, cheetah
local printed = 0

-- Leaves out signals 32 and 33, which the C library takes for its threads.
function orders.signals()
  local sets = {}
  for _, name in ipairs({ "SigBlk", "SigIgn", "SigCgt" }) do
    local mask = procfs.field("self", name)
    local high, low = tonumber(mask:sub(1, 8), 16), tonumber(mask:sub(9), 16)
    sets[name] = ("%x %x"):format(high - high % 2, low % 0x80000000)
  end
  return sets
end

-- A clock that stands still while this thread is ready to run but other programs have the CPUs.
local function fair_clock()
  local queued_ns = procfs.read("self", "schedstat"):match("^%d+ (%d+)")
  return native.now() - tonumber(queued_ns) / 1e9
end

local function timed(action, ...)
  local began = fair_clock()
  local ok, problem = action(...)
  return { ok = ok, problem = problem, seconds = fair_clock() - began }
end

local function logger(level, message)
  io.stderr:write(level, " ", message, "\n")
end

local function count(ctx)
  repeat
    printed = printed + 1
    print("line " .. printed)
  until not ctx:wait(0.05)
end

local function run_errands(ctx)
  while ctx:wait(0.01) do
    local errand = table.remove(errands, 1)
    if errand then
      errand(ctx)
    end
  end
end

local function tick()
  if worker then
    worker:step()
  end
  native.sleep(0.01)
end

local function in_body(errand)
  local result
  errands[#errands + 1] = function(ctx)
    result = errand(ctx)
  end
  while not result do
    tick()
  end
  return result
end

function orders.start(options)
  options.logger, options.returns = logger, options.returns and cheetah
  local made = require("synapsys").new(options)
  made:endless("count", count):endless("errands", run_errands)
  local outcome = timed(made.start, made)
  worker = outcome.ok and made
  return outcome
end

function orders.status()
  local status = worker:status()
  status.printed = printed
  return status
end

function orders.shutdown(budget)
  return timed(worker.shutdown, worker, budget)
end

function orders.print(lines, length)
  return in_body(function()
    for _ = 1, lines do
      print(("x"):rep(length))
    end
    return true
  end)
end

function orders.request(options)
  return in_body(function(ctx)
    local response, problem = ctx:request(options)
    return { status = response and response.status, problem = problem }
  end)
end

function orders.begin_request(options)
  errands[#errands + 1] = function(ctx)
    ctx:request(options)
  end
end

function orders.keep_requesting(options, tasks)
  errands[#errands + 1] = function(ctx)
    for _ = 1, tasks do
      ctx:spawn(function()
        while true do
          ctx:request(options)
        end
      end)
    end
  end
end

function orders.execute(command)
  os.execute(command)
end

function orders.cheetah(options)
  options.logger, options.client_id = logger, "host"
  cheetah = require("synapsys.cheetah").client(options)
end

function orders.send(stream, number)
  assert(cheetah:event(stream, { number = number }))
end

function orders.flush(timeout)
  return timed(cheetah.flush, cheetah, timeout)
end

function orders.cheetah_status()
  return cheetah:status()
end

function orders.close_cheetah(timeout)
  return timed(cheetah.close, cheetah, timeout)
end

-- Leaves by os.exit, with or without closing the state, and with no shutdown.
function orders.exit(close_state, prelude)
  if prelude then
    assert(orders.start(prelude.options).ok)
    native.sleep(prelude.seconds)
  end
  io.stdout:write(("leaving at %.3f\n"):format(native.now()))
  os.exit(0, close_state)
end

local function obey(order)
  local result = orders[order[1]](order[2], order[3])
  local file = assert(io.open(folder .. "/answer.new", "w"))
  file:write((assert(json.encode({ result = result }))))
  file:close()
  os.rename(folder .. "/answer.new", folder .. "/answer")
end

while true do
  local file = io.open(folder .. "/order")
  if file then
    local order = json.decode(file:read("*a"))
    file:close()
    os.remove(folder .. "/order")
    obey(order)
  end
  tick()
end
