autograd_sources = files(
  'call_with_result.S',
  'forward_stacks.c',
  'hooks.c',
  'libtorch.c',
  'running_node.c',
)
