mayfly_layer(USES audit backend base egress grading plan policy runner sandbox scan wire)
