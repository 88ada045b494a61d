<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>io.cassbridge.testenv</groupId>
  <artifactId>kms</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <dependencies>
    <!-- The key server does not run beside the shaded jars of hadoop.xml. -->
    <dependency>
      <groupId>org.apache.hadoop</groupId>
      <artifactId>hadoop-kms</artifactId>
      <version>3.4.1</version>
    </dependency>
  </dependencies>
</project>
