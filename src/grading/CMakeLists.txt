mayfly_layer(USES base plan policy request scan wire)
