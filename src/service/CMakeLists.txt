mayfly_layer(USES audit base)
