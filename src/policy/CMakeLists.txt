mayfly_layer(USES base LINKS ${yaml})

set(policies default strict data-analysis code-interpreter pypi)
list(TRANSFORM policies REPLACE ".+" "\\0.yaml=${PROJECT_SOURCE_DIR}/policies/\\0.yaml")
mayfly_embed(mayfly_policy shipped_policy_files ${policies})
