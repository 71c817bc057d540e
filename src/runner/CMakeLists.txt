mayfly_layer(USES audit backend base egress grading plan policy request sandbox scan wire)
