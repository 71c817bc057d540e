mayfly_layer(USES base)
