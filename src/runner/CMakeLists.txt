mayfly_layer(USES audit backend base egress plan policy request sandbox scan wire)
