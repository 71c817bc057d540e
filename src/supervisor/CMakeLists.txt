# It is static so that it runs in any image.
mayfly_static_program()
