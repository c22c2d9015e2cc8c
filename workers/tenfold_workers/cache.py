"""What a process keeps between tasks. It only saves time: no result depends on it."""

import threading
from collections import OrderedDict


class LruCache[Value]:
    """Bounded in bytes, and safe for threads."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._entries: OrderedDict[str, tuple[Value, int]] = OrderedDict()
        self._lock = threading.Lock()
        self.size = 0

    def __len__(self) -> int:
        return len(self._entries)

    def get(self, key: str) -> Value | None:
        with self._lock:
            return self._touch(key) if key in self._entries else None

    def setdefault(self, key: str, value: Value, size: int) -> Value:
        with self._lock:
            if key in self._entries:
                return self._touch(key)
            if size <= self._most_bytes:
                self._entries[key] = value, size
                self.size += size
            while self.size > self._most_bytes:
                self.size -= self._entries.popitem(last=False)[1][1]
            return value

    def discard(self, key: str) -> None:
        with self._lock:
            if key in self._entries:
                self.size -= self._entries.pop(key)[1]

    def _touch(self, key: str) -> Value:
        self._entries.move_to_end(key)
        return self._entries[key][0]
