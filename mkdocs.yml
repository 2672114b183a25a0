# scripts/manual builds this.
site_name: Sidelight
docs_dir: target/manual/source
site_dir: target/manual/site
use_directory_urls: false
strict: true
exclude_docs: |
  /crates/*/tests/
  __pycache__/
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false
  navigation_depth: 3
  titles_only: true
extra_css: [docs/manual.css]
markdown_extensions:
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences
  - toc: { permalink: true }
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_"]
            inherited_members: true
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - Overview: README.md
  - Guide:
      - docs/guide/index.md
      - docs/guide/label.md
      - docs/guide/fit.md
      - docs/guide/assess.md
      - docs/guide/predict.md
      - docs/guide/monitor.md
  - Recipes:
      - A business table: docs/guide/business-table.md
      - Text: docs/guide/text.md
      - Photos: docs/guide/photos.md
      - Signals and spectra: docs/guide/signals.md
      - Demand by store: docs/guide/demand.md
      - Keeping a model up to date: docs/guide/updates.md
  - Tutorials:
      - Side information: docs/tutorial-side-information.md
      - Many tasks: docs/tutorial-many-tasks.md
  - Reference:
      - docs/reference/index.md
      - docs/reference/glossary.md
      - docs/reference/active-learning.md
      - docs/reference/labelling-page.md
      - docs/reference/bad-labels.md
      - docs/reference/columns.md
      - docs/reference/outliers.md
      - docs/reference/pretrained.md
      - docs/reference/signals.md
      - docs/reference/tables.md
      - docs/reference/amounts.md
      - docs/reference/targets.md
      - docs/reference/model-selection.md
      - docs/reference/learners.md
      - docs/reference/patterns.md
      - docs/reference/tasks.md
      - docs/reference/transfer.md
      - docs/reference/assess.md
      - docs/reference/intervals.md
      - docs/reference/extrapolation.md
      - docs/reference/decisions.md
      - docs/reference/explaining.md
      - docs/reference/monitoring.md
      - docs/reference/updates.md
      - docs/reference/model-file.md
      - docs/reference/onnx.md
      - docs/reference/python.md
      - docs/reference/dask.md
      - docs/reference/command-line.md
      - docs/reference/rust.md
  - API reference:
      - docs/api/index.md
      - docs/api/choosing.md
      - docs/api/side.md
      - docs/api/tasks.md
      - docs/api/parts.md
      - docs/api/answers.md
      - docs/api/tools.md
      - docs/api/datasets.md
  - Measurements:
      - docs/results.md
      - docs/performance.md
      - docs/ablation.md
      - docs/experiments.md
      - docs/sources.md
  - The project:
      - docs/architecture.md
      - CONTRIBUTING.md
      - CHANGELOG.md
