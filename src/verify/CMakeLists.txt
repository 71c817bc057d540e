mayfly_layer(USES base policy)
mayfly_embed(mayfly_verify verify_files probes=${CMAKE_CURRENT_SOURCE_DIR}/guest_probes.py)
