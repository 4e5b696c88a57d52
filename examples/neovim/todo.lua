-- A process that lists the TODO lines of the editor's buffers.
--
--   nvim -c 'luafile examples/neovim/todo.lua' FILE
-- luacheck: read globals vim
local worker = require("synapsys").new({ worker_name = "editor" })

worker:progressive("list_todos", function(ctx)
  for _, buffer in ipairs(vim.api.nvim_list_bufs()) do
    local name = vim.fn.fnamemodify(vim.fn.bufname(buffer), ":t")
    for number, line in ipairs(vim.fn.getbufline(buffer, 1, "$")) do
      if line:find("TODO", 1, true) then
        ctx:log("info", ("%s:%d: %s"):format(name, number, line))
      end
      ctx:checkpoint()
    end
  end
end)

assert(require("synapsys.host.luv").attach(worker))
