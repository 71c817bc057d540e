- id: mayfly-lint
  name: mayfly lint
  description: Checks Compose files and mayfly policies. Needs mayfly on the PATH.
  entry: mayfly lint
  language: system
  files: '(^|/)([^/]*compose[^/]*|[^/]*mayfly[^/]*|policies/[^/]+)\.ya?ml$'
  exclude: '(^|/)\.mayfly-lint\.yaml$|^\.github/'
