"""Message classes from a private descriptor pool.

Generated `_pb2` modules would clash with TensorFlow's, which define the same `toco` symbols in
the default pool, and would import only on a protobuf as new as the protoc that wrote them.
"""

from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper


def load(descriptor_set: Path) -> dict[str, Any]:
    """The set's messages, enums and enum values by name, and the pool itself as `POOL`."""
    pool = descriptor_pool.DescriptorPool()
    factory: Any = message_factory
    # GetMessageClass arrived in protobuf 4.22, and GetPrototype left in 6.
    class_of = (
        getattr(factory, "GetMessageClass", None) or factory.MessageFactory(pool).GetPrototype
    )

    def message_class(descriptor: Any) -> Any:
        made = class_of(descriptor)
        for nested in descriptor.nested_types:
            if not hasattr(made, nested.name):
                setattr(made, nested.name, message_class(nested))
        return made

    names: dict[str, Any] = {"POOL": pool}
    for proto in FileDescriptorSet.FromString(descriptor_set.read_bytes()).file:
        pool.AddSerializedFile(proto.SerializeToString())
        file = pool.FindFileByName(proto.name)
        for name, message in file.message_types_by_name.items():
            names[name] = message_class(message)
        for name, enum in file.enum_types_by_name.items():
            names[name] = EnumTypeWrapper(enum)
            names.update((value.name, value.number) for value in enum.values)
    return names
