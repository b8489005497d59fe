# The shim compiles these into itself, so they use libc alone.
command_line_sources = files(
  'invocation.c',
  'launchers.c',
  'secret_names.c',
  'secret_shapes.c',
  'secret_values.c',
  'secrets.c',
  'shell.c',
)
