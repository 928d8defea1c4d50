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
        gormapi:
          list-mode: strict
          files: ["**/internal/gormapi/*.go", "!$test"]
          allow:
            - $gostd
            - gorm.io/gorm
            - github.com/seqplugin/seqplugin/internal/upsert
            - github.com/seqplugin/seqplugin/internal/numbering
            - github.com/seqplugin/seqplugin/internal/reconcile
            - github.com/seqplugin/seqplugin/internal/appdb
            - github.com/seqplugin/seqplugin/internal/model
            - github.com/seqplugin/seqplugin/internal/record
            - github.com/seqplugin/seqplugin/internal/alloc
            - github.com/seqplugin/seqplugin/internal/store
            - github.com/seqplugin/seqplugin/internal/dialect
            - github.com/seqplugin/seqplugin/internal/counter
            - github.com/seqplugin/seqplugin/internal/seqrow
            - github.com/seqplugin/seqplugin/internal/bounded
            - github.com/seqplugin/seqplugin/internal/fault
        upsert:
          list-mode: strict
          files: ["**/internal/upsert/*.go", "!$test"]
          allow:
            - $gostd
            - gorm.io/gorm
            - github.com/seqplugin/seqplugin/internal/numbering
            - github.com/seqplugin/seqplugin/internal/appdb
            - github.com/seqplugin/seqplugin/internal/model
            - github.com/seqplugin/seqplugin/internal/record
            - github.com/seqplugin/seqplugin/internal/store
            - github.com/seqplugin/seqplugin/internal/dialect
            - github.com/seqplugin/seqplugin/internal/fault
        numbering:
          list-mode: strict
          files: ["**/internal/numbering/*.go", "!$test"]
          allow:
            - $gostd
            - gorm.io/gorm
            - github.com/seqplugin/seqplugin/internal/reconcile
            - github.com/seqplugin/seqplugin/internal/appdb
            - github.com/seqplugin/seqplugin/internal/model
            - github.com/seqplugin/seqplugin/internal/record
            - github.com/seqplugin/seqplugin/internal/alloc
            - github.com/seqplugin/seqplugin/internal/store
            - github.com/seqplugin/seqplugin/internal/dialect
            - github.com/seqplugin/seqplugin/internal/counter
            - github.com/seqplugin/seqplugin/internal/seqrow
            - github.com/seqplugin/seqplugin/internal/fault
        reconcile:
          list-mode: strict
          files: ["**/internal/reconcile/*.go", "!$test"]
          allow:
            - $gostd
            - gorm.io/gorm
            - github.com/seqplugin/seqplugin/internal/appdb
            - github.com/seqplugin/seqplugin/internal/model
            - github.com/seqplugin/seqplugin/internal/record
            - github.com/seqplugin/seqplugin/internal/store
            - github.com/seqplugin/seqplugin/internal/dialect
            - github.com/seqplugin/seqplugin/internal/tag
            - github.com/seqplugin/seqplugin/internal/counter
            - github.com/seqplugin/seqplugin/internal/format
            - github.com/seqplugin/seqplugin/internal/seqrow
            - github.com/seqplugin/seqplugin/internal/fault
        appdb:
          list-mode: strict
          files: ["**/internal/appdb/*.go", "!$test"]
          allow:
            - $gostd
            - gorm.io/gorm
            - github.com/seqplugin/seqplugin/internal/model
            - github.com/seqplugin/seqplugin/internal/record
            - github.com/seqplugin/seqplugin/internal/alloc
            - github.com/seqplugin/seqplugin/internal/store
            - github.com/seqplugin/seqplugin/internal/dialect
            - github.com/seqplugin/seqplugin/internal/counter
            - github.com/seqplugin/seqplugin/internal/bounded
            - github.com/seqplugin/seqplugin/internal/fault
        model:
          list-mode: strict
          files: ["**/internal/model/*.go", "!$test"]
          allow:
            - $gostd
            - gorm.io/gorm
            - github.com/seqplugin/seqplugin/internal/record
            - github.com/seqplugin/seqplugin/internal/alloc
            - github.com/seqplugin/seqplugin/internal/dialect
            - github.com/seqplugin/seqplugin/internal/tag
            - github.com/seqplugin/seqplugin/internal/counter
            - github.com/seqplugin/seqplugin/internal/format
            - github.com/seqplugin/seqplugin/internal/seqrow
            - github.com/seqplugin/seqplugin/internal/fault
        record:
          list-mode: strict
          files: ["**/internal/record/*.go", "!$test"]
          allow:
            - $gostd
            - gorm.io/gorm
        alloc:
          list-mode: strict
          files: ["**/internal/alloc/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/seqplugin/seqplugin/internal/store
            - github.com/seqplugin/seqplugin/internal/dialect
            - github.com/seqplugin/seqplugin/internal/counter
            - github.com/seqplugin/seqplugin/internal/format
            - github.com/seqplugin/seqplugin/internal/seqrow
            - github.com/seqplugin/seqplugin/internal/fault
        store:
          list-mode: strict
          files: ["**/internal/store/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/seqplugin/seqplugin/internal/dialect
            - github.com/seqplugin/seqplugin/internal/counter
            - github.com/seqplugin/seqplugin/internal/seqrow
            - github.com/seqplugin/seqplugin/internal/bounded
            - github.com/seqplugin/seqplugin/internal/fault
        dialect:
          list-mode: strict
          files: ["**/internal/dialect/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/go-sql-driver/mysql
        tag:
          list-mode: strict
          files: ["**/internal/tag/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/seqplugin/seqplugin/internal/format
            - github.com/seqplugin/seqplugin/internal/seqrow
            - github.com/seqplugin/seqplugin/internal/bounded
        counter:
          list-mode: strict
          files: ["**/internal/counter/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/seqplugin/seqplugin/internal/fault
        format:
          list-mode: strict
          files: ["**/internal/format/*.go", "!$test"]
          allow:
            - $gostd
            - golang.org/x/text
        seqrow:
          list-mode: strict
          files: ["**/internal/seqrow/*.go", "!$test"]
          allow:
            - $gostd
            - github.com/seqplugin/seqplugin/internal/fault
        bounded:
          list-mode: strict
          files: ["**/internal/bounded/*.go", "!$test"]
          allow:
            - $gostd
        fault:
          list-mode: strict
          files: ["**/internal/fault/*.go", "!$test"]
          allow:
            - $gostd
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
