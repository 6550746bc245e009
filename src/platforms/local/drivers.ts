import { fillVariables, type UrlScheme, urlScheme } from "../../project/exports/url.ts";
import type { Project } from "../../project/load-project.ts";
import type { Say } from "../../say.ts";
import { cachedJar } from "./cache.ts";
import type { LocalTarget } from "./target.ts";
import type { Jar } from "./versions.ts";

/** Derby's comes with Spark. */
const DRIVERS: Partial<Record<UrlScheme, Jar>> = {
  sqlserver: {
    coordinate: "com.microsoft.sqlserver:mssql-jdbc:12.10.1.jre11",
    sha256: "d0b614f17f3dece1e813ae534d3037f6e5a65868832b6d23fba07249b14a21d2",
  },
  postgresql: {
    coordinate: "org.postgresql:postgresql:42.7.7",
    sha256: "157963d60ae66d607e09466e8c0cdf8087e9cb20d0159899ffca96bca2528460",
  },
  mysql: {
    coordinate: "com.mysql:mysql-connector-j:9.3.0",
    sha256: "6c8e6692b521376d89bc5618c16cdeaf8c61854329f4fa25677ed08776c5bb76",
  },
  mariadb: {
    coordinate: "org.mariadb.jdbc:mariadb-java-client:3.5.3",
    sha256: "85c4ba2f221d0dfd439c26affbb294f784960763544263c65aba9c2c76858706",
  },
};

/** The JDBC drivers that the project's exports need. */
export function driverJars(project: Project, target: LocalTarget, say: Say): Promise<string[]> {
  const jars = project.entities.flatMap((entity) => {
    if (entity.kind !== "export") return [];
    const { url } = entity.settings;
    const scheme = urlScheme(
      typeof url === "string"
        ? fillVariables(url, { ...project.config.vars, ...target.vars })
        : (process.env[`LAKEWRIGHT_SECRET_${url.secret.replace(/\W/g, "_").toUpperCase()}`] ?? ""),
    );
    return (scheme && DRIVERS[scheme]) ?? [];
  });
  return Promise.all([...new Set(jars)].map((jar) => cachedJar(jar, say)));
}
