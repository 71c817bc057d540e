# It is static so that it starts at once.
mayfly_static_program()
