version: "2"

run:
  build-tags: [corpus, drivers, duckdb_arrow, heavy]

linters:
  default: standard
  enable: [copyloopvar, errorlint, gocritic, misspell, nolintlint, revive, unconvert, unparam, usetesting]
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]
