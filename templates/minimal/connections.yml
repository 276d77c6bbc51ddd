# Each top-level key is a connection that pipelines can read from and write to.
#
# raw:
#   connector: localfiles
#   root: data
#
# lake:
#   connector: localfiles
#   root: out
