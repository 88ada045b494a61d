<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>io.cassbridge.testenv</groupId>
  <artifactId>dsbulk</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>com.datastax.oss</groupId>
      <artifactId>dsbulk-distribution</artifactId>
      <version>1.11.0</version>
    </dependency>
  </dependencies>
</project>
