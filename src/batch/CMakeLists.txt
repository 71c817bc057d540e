mayfly_layer(USES base grading policy request LINKS CURL::libcurl LibArchive::LibArchive)
