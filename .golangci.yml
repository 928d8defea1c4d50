version: "2"
linters:
  default: standard
  enable: [depguard, errorlint, gocritic, misspell, nolintlint, revive, rowserrcheck, unconvert, unparam, usetesting]
  exclusions:
    presets: [std-error-handling]
  settings:
    errcheck:
      exclude-functions:
        - (*gorm.io/gorm.Statement).WriteString # to a strings.Builder, which cannot fail
    # What each package may import, as docs/architecture.md draws it. Calls go downwards only.
    depguard:
      rules:
        root:
          list-mode: strict
          files: ["${config-path}/*.go", "!$test"]
          allow:
            - $gostd
            - gorm.io/gorm
            - gorm.io/driver/mysql
            - github.com/go-sql-driver/mysql
            - github.com/seqplugin/seqplugin/internal
        gormfill:
          list-mode: strict
          files: ["**/internal/gormfill/*.go", "!$test"]
          allow:
            - $gostd
            - gorm.io/gorm
            - github.com/seqplugin/seqplugin/internal
        store:
          list-mode: strict
          files: ["**/internal/store/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/seqplugin/seqplugin/internal/bounded
            - github.com/seqplugin/seqplugin/internal/counter
            - github.com/seqplugin/seqplugin/internal/dialect
            - github.com/seqplugin/seqplugin/internal/fault
        dialect:
          list-mode: strict
          files: ["**/internal/dialect/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/go-sql-driver/mysql
            - github.com/seqplugin/seqplugin/internal/fault
        tag:
          list-mode: strict
          files: ["**/internal/tag/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/seqplugin/seqplugin/internal/bounded
            - github.com/seqplugin/seqplugin/internal/fault
            - github.com/seqplugin/seqplugin/internal/format
        leaves:
          list-mode: strict
          files: ["**/internal/counter/*.go", "**/internal/format/*.go", "**/internal/fault/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/seqplugin/seqplugin/internal/fault
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
