site_name: priorly
site_description: Bayesian inference, exact wherever mathematics allows
use_directory_urls: false # so that the site also opens from its files
hooks: [docs/site/hooks.py]
exclude_docs: /site/*.py
extra_css: [site/style.css]
markdown_extensions:
  - toc: { permalink: true }

theme:
  name: readthedocs
  highlightjs: false # it would be fetched from another host
  navigation_depth: 2

# Any warning fails the build.
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Overview: index.md
  - tutorial.md
  - How to:
      - how-to/textbook.md
      - how-to/elicit.md
      - how-to/coherence.md
      - how-to/groups.md
      - how-to/regression.md
      - how-to/series.md
      - how-to/checks.md
      - how-to/comparison.md
      - how-to/decide.md
      - how-to/bootstrap.md
      - how-to/large-tables.md
      - how-to/report.md
      - how-to/draws.md
      - how-to/other-programs.md
  - Reference:
      - reference/commands.md
      - reference/python.md
      - reference/notation.md
      - reference/formulas.md
      - reference/distributions.md
      - reference/series.md
      - reference/bugs.md
      - reference/tables.md
      - reference/saved-fits.md
      - reference/questions.md
      - reference/plots.md
      - reference/mcse.md
      - reference/methods.md
      - reference/exact.md
  - Background:
      - mathematics.md
      - calibration.md
      - performance.md
      - architecture.md
