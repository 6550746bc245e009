keys: [id]
load: merge
