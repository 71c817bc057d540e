mayfly_layer(USES base policy)
