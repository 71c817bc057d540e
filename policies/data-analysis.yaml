# A policy for data analysis. numpy, pandas and matplotlib are imported before the code arrives.
# Build its image first, with `mayfly image build --policy data-analysis` or with
# `scripts/build-image data-analysis`.
version: 1
limits:
  timeout: 60s
  memory: 1GiB
  files: 64MiB
filesystem:
  workspace: 256MiB
  tmp: 128MiB
  shm: 64MiB
languages:
  python:
    image: mayfly/data-analysis
    preload: [numpy, pandas, matplotlib.pyplot]
    packages: [numpy==2.2.6, pandas==2.2.3, matplotlib==3.10.3, scipy==1.15.3, ipython==9.2.0,
               openpyxl==3.1.5, tabulate==0.9.0, jinja2==3.1.6, lxml==5.4.0]
