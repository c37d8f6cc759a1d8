# What ./lab --extras adds to the core environment. pyproject.toml has the same for pip.
channels:
  - conda-forge
dependencies:
  - jupyterhub=5
  - configurable-http-proxy
  - myst-nb
  - sphinx-book-theme
  - pip
  - pip:
      - playwright # drives the system's Chromium in the browser tests
      - py-rattler==0.30.* # for the test of `tensortrail compiler`
