# The keeper is linked statically so that it starts at once.
mayfly_static_program()
