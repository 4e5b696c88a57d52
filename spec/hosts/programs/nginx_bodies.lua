-- The worker of the OpenResty specs. Bodies record what they do in the scratch folder's `journal`.
local synapsys = require("synapsys")

local function record(event)
  local file = assert(io.open(os.getenv("SCRATCH") .. "/journal", "a"))
  file:write(event, " ", ngx.worker.pid(), "\n")
  file:close()
end

local function await_file(name)
  while not io.open(os.getenv("SCRATCH") .. "/" .. name) do
    ngx.sleep(0.02)
  end
end

local function connect_redis()
  local redis = require("nginx.redis"):new()
  assert(redis:connect("127.0.0.1", tonumber(os.getenv("REDIS_PORT"))))
  return redis
end

local bodies = {}

function bodies.pid()
  print(ngx.worker.pid())
end

-- Its cleanup lasts until the spec writes the file `tidy`.
function bodies.tidy(ctx)
  record("began")
  ctx:defer(function()
    record("stopping")
    await_file("tidy")
    print("tidied")
    record("ended")
  end)
  print("running")
  ctx:sleep("1h")
end

function bodies.deaf()
  record("began")
  await_file("deaf")
  record("ended")
end

function bodies.deaf_and_failing(ctx)
  bodies.deaf(ctx)
  error("too late")
end

function bodies.leave_a_thread()
  ngx.thread.spawn(function()
    await_file("thread")
    record("outlived")
  end)
end

function bodies.crowd(ctx)
  local items, waiting = {}, 0
  for index = 1, 1000 do
    items[index] = index
  end
  local results = ctx:map(items, function(item)
    waiting = waiting + 1
    repeat
      ngx.sleep(0.05)
    until waiting == 1000
    return item
  end, { limit = 1000 })
  print(#results .. " results, with " .. ngx.timer.running_count() .. " timers")
end

function bodies.spinning_crowd(ctx)
  local turns = {}
  package.loaded.turns = turns
  for index = 1, 100 do
    ctx:spawn(function()
      while true do
        turns[index], turns.all = true, (turns.all or 0) + 1
        ctx:sleep(0)
        local done = os.clock() + 0.003
        repeat
        until os.clock() > done
      end
    end)
  end
end

function bodies.spawn_for_ever(ctx)
  package.loaded.spawned = 0
  local function work()
    ctx:defer(function()
      package.loaded.spawned = package.loaded.spawned + 1
    end)
    ctx:timeout("1h", ctx.spawn, ctx, type, 1)
  end
  while true do
    local first, second = ctx:spawn(work), ctx:spawn(work)
    first:wait()
    second:wait()
  end
end

function bodies.log()
  ngx.log(ngx.INFO, "info ", 1, " ", nil, " ", true, " ", ngx.null)
  ngx.log(ngx.ERR, "an error")
  ngx.log(ngx.DEBUG, "a secret")
  print("ready")
  await_file("log")
end

function bodies.redis(ctx)
  local redis = connect_redis()
  ctx:defer(function()
    ngx.sleep(0.01)
    print("deferred " .. assert(redis:incr("cleanups")))
    redis:close()
  end)
  while true do
    local popped = assert(redis:blpop("words", 0.1))
    if popped ~= ngx.null then
      print(popped[2])
    end
    ctx:checkpoint()
  end
end

function bodies.threads(ctx)
  local function count(name)
    local redis = connect_redis()
    ngx.sleep(0.01)
    print(name .. " in " .. synapsys.current().name)
    return redis:incr(name)
  end
  local threads = { ngx.thread.spawn(count, "a"), ngx.thread.spawn(count, "a") }
  ctx:sleep("5ms")
  print(select(2, ngx.thread.wait(threads[1])) + select(2, ngx.thread.wait(threads[2])))
  ngx.thread.wait(ngx.thread.spawn(function()
    print(pcall(ctx.sleep, ctx, 1))
  end))
end

function bodies.exit()
  ngx.exit(0)
end

function bodies.spin(ctx)
  while true do
    ctx:checkpoint()
  end
end

local worker = synapsys.new()
for name, body in pairs(bodies) do
  worker:endless(name, body)
end
return worker
