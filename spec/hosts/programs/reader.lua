-- A process whose tasks and cleanup call `read_line(port, ctx)`, which connects and reads a line.
return function(worker, name, read_line)
  worker:progressive(name, function(ctx)
    local port = tonumber(os.getenv("TALKER_PORT"))
    ctx:defer(function()
      print("cleanup " .. read_line(port, ctx))
    end)
    print(table.concat(
      ctx:map({ 1, 2, 3 }, function()
        return ctx:timeout("1h", read_line, port, ctx)
      end),
      " "
    ))
  end)
end
