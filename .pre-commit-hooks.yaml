- id: ecgen-check
  name: ecgen check
  description: Find the mistakes in PyTorch easyconfigs that would cost a build
  entry: ecgen check
  language: python
  files: (^|/)PyTorch-[0-9][^/]*\.eb$
  require_serial: true
