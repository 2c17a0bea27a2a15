site_name: persuasion
site_description: Train, compare and serve classifiers of persuasion techniques
site_dir: site
use_directory_urls: false  # so that site/index.html opens without a server

theme:
  name: readthedocs
  highlightjs: false  # it would load from another host

# `mkdocs build --strict` fails on each of these.
validation:
  nav:
    omitted_files: warn
    not_found: warn
    absolute_links: warn
  links:
    not_found: warn
    anchors: warn
    absolute_links: warn
    unrecognized_links: warn

nav:
  - Home: index.md
  - tutorial.md
  - Train and compare:
      - guides/own-data.md
      - guides/training.md
      - guides/sweeps.md
      - guides/search.md
      - guides/runs.md
      - guides/reports.md
      - guides/ensembles.md
      - guides/small-data.md
      - guides/baselines.md
      - guides/mixtures.md
      - guides/hardware.md
  - Use a model:
      - guides/predicting.md
      - guides/findings.md
      - guides/evidence.md
      - guides/pictures.md
      - guides/languages.md
      - guides/shipping.md
  - Write code:
      - guides/python.md
      - guides/extending.md
      - contributing.md
  - Reference:
      - reference/installation.md
      - reference/commands.md
      - reference/settings.md
      - reference/python.md
      - reference/corpora.md
      - reference/file-formats.md
      - reference/stored-formats.md
      - reference/network.md
      - glossary.md
  - Method and measurements:
      - reference/method.md
      - reference/laken.md
      - reference/results.md
      - reference/speed.md
      - reference/what-has-run.md

exclude_docs: |
  *.py
  __pycache__/
