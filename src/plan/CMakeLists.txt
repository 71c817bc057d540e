mayfly_layer(USES backend base policy wire)
