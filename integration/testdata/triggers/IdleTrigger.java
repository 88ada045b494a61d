import java.util.Collection;
import java.util.List;
import org.apache.cassandra.db.Mutation;
import org.apache.cassandra.db.partitions.Partition;
import org.apache.cassandra.triggers.ITrigger;

/** A trigger that adds no write. CREATE TRIGGER needs a class that it can load. */
public final class IdleTrigger implements ITrigger {
  @Override
  public Collection<Mutation> augment(Partition update) {
    return List.of();
  }
}
