mayfly_layer(USES base grading policy request LINKS LibArchive::LibArchive)
