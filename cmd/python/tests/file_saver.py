"""A LangGraph checkpointer that outlives its process."""

import pickle
import threading

from langgraph.checkpoint.memory import InMemorySaver


class FileSaver(InMemorySaver):
    def __init__(self, path):
        super().__init__()
        self.path, self.lock, self.log = path, threading.Lock(), []
        if path.exists():
            self.log = pickle.loads(path.read_bytes())
        for name, config, args in self.log:
            getattr(InMemorySaver, name)(self, config, *args)

    def put(self, config, *args):
        return self.save("put", config, args)

    def put_writes(self, config, writes, task_id, task_path=""):
        return self.save("put_writes", config, (list(writes), task_id, task_path))

    def save(self, name, config, args):
        keys = "thread_id", "checkpoint_ns", "checkpoint_id"
        config = {
            "configurable": {key: config["configurable"].get(key) for key in keys},
            "metadata": config.get("metadata", {}),
        }
        with self.lock:
            self.log.append(pickle.loads(pickle.dumps((name, config, args))))
            staged = self.path.with_suffix(".new")
            staged.write_bytes(pickle.dumps(self.log))
            staged.replace(self.path)
            return getattr(InMemorySaver, name)(self, config, *args)
