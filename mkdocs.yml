# Zensical builds the manual from this file: `make docs`.
site_name: persuasion
site_description: Train, compare and serve classifiers of persuasion techniques

use_directory_urls: false

# The site loads nothing from another host.
theme:
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]
extra_css: [assets/tables.css]
extra_javascript: [assets/tables.js]

plugins:
  - search:
      # A name such as train_size or --no-ancestors is one word, without its leading dashes.
      separator: '[\s,;:!=\[\]()\\"`/]+|\.(?!\d)|\B-+'
  - mkdocstrings:
      enable_inventory: false
      handlers:
        python:
          paths: [.]
          options:
            # `Head` documents the arguments of its subclasses. Tests check those of functions.
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            docstring_section_style: list
            heading_level: 3
            inherited_members: true
            line_length: 80
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_overloads: false
            show_root_heading: true
            show_source: false
            unwrap_annotated: true

# No more than GitHub renders, where the pages are read too.
markdown_extensions:
  - toc: {permalink: true, toc_depth: 3}
  - pymdownx.highlight
  - pymdownx.superfences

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
      - guides/shared-task.md
      - guides/small-data.md
      - guides/baselines.md
      - guides/mixtures.md
      - guides/hardware.md
  - Use a model:
      - guides/predicting.md
      - guides/findings.md
      - guides/study.md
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
      - reference/significance.md
      - reference/laken.md
      - reference/results.md
      - reference/speed.md
      - reference/what-has-run.md

exclude_docs: |
  *.py
  __pycache__/
