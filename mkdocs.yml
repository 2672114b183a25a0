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
  - Start here:
      - docs/tutorial-side-information.md
      - docs/tutorial-many-tasks.md
      - docs/glossary.md
  - The job:
      - 1. Label:
          - docs/labelling.md
          - docs/labelling-page.md
          - docs/bad-labels.md
      - 2. Fit:
          - With side information: docs/side-information.md
          - Many tasks: docs/many-tasks.md
          - docs/pretrained.md
          - docs/signals.md
          - docs/amounts.md
          - docs/targets.md
          - docs/columns.md
          - docs/odd-values.md
          - docs/patterns.md
          - docs/learners.md
          - docs/transfer.md
      - 3. Check that it helped: docs/evidence.md
      - 4. Predict:
          - With an interval: docs/predictions.md
          - docs/decisions.md
          - docs/model-file.md
          - docs/onnx.md
      - 5. Explain: docs/explaining.md
      - 6. Monitor: docs/monitoring.md
  - Interfaces:
      - docs/python.md
      - API reference:
          - docs/api/index.md
          - docs/api/choosing.md
          - docs/api/side.md
          - docs/api/tasks.md
          - docs/api/parts.md
          - docs/api/answers.md
          - docs/api/tools.md
      - docs/dask.md
      - docs/command-line.md
      - docs/tables.md
      - docs/rust.md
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
