mayfly_layer(USES base policy request)
