name: file-name
description: Suggests a file's name for a title.
inputs:
  title: {type: text}
tasks:
  - id: name
    custom: slug
    with: {title: "{{ inputs.title }}"}
