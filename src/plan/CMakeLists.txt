mayfly_layer(USES base policy wire)
