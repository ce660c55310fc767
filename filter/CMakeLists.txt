# The part that the store compiles in.
siftkv_add_objects(siftkv_blocked_objects blocked.c)
