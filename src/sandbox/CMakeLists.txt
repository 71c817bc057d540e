mayfly_layer(USES backend base egress plan policy request wire)
