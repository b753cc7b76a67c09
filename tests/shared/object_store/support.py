def put(store, key, data):
    writer = store.create(key, len(data))
    writer.write(data)
    return writer.finish()
