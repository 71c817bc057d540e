mayfly_layer(USES audit backend base egress plan policy request runner sandbox scan service wire)
