import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.crypto.key.KeyProvider;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.DistributedFileSystem;
import org.apache.hadoop.hdfs.protocol.ErasureCodingPolicy;
import org.apache.hadoop.io.erasurecode.ECSchema;
import org.apache.hadoop.security.Credentials;

/** Does what WebHDFS cannot, in one JVM. The arguments are pairs of a command and a path. */
public class Admin {
  public static void main(String[] arguments) throws Exception {
    Configuration conf = new Configuration();
    DistributedFileSystem hdfs = (DistributedFileSystem) FileSystem.get(conf);
    for (int i = 0; i < arguments.length; i += 2) {
      Path path = new Path(arguments[i + 1]);
      switch (arguments[i]) {
        case "zone":
          KeyProvider keys = hdfs.getKeyProvider();
          keys.createKey(path.getName(), new KeyProvider.Options(conf).setBitLength(256));
          hdfs.mkdirs(path);
          hdfs.createEncryptionZone(path, path.getName());
          break;
        case "striped": // With one data block, a policy needs only one DataNode.
          ErasureCodingPolicy[] policy = {new ErasureCodingPolicy(new ECSchema("rs", 1, 1), 1 << 20)};
          String name = hdfs.addErasureCodingPolicies(policy)[0].getPolicy().getName();
          hdfs.enableErasureCodingPolicy(name);
          hdfs.mkdirs(path);
          hdfs.setErasureCodingPolicy(path, name);
          break;
        case "tokens": // The same calls give a YARN job its tokens.
          Credentials tokens = new Credentials();
          hdfs.addDelegationTokens("yarn", tokens);
          tokens.writeTokenStorageFile(path, conf);
          break;
        default:
          throw new IllegalArgumentException(List.of(arguments).toString());
      }
    }
    System.exit(0);
  }
}
